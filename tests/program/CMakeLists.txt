add_library(darpc_program_tests OBJECT program_test.cc)
target_link_libraries(darpc_program_tests PUBLIC darpc_program GTest::gmock)
