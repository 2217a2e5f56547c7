add_library(darpc_program_tests OBJECT program_test.cc)
target_compile_options(darpc_program_tests PRIVATE -O0) # Optimising tests costs time and shows nothing.
target_link_libraries(darpc_program_tests PUBLIC darpc_program GTest::gmock)
