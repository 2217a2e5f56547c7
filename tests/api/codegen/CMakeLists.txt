darpc_add_proto(darpc_codegen_units protos/vendor/units/length.proto IMPORT_DIRS protos/vendor)
darpc_add_proto(darpc_codegen_protos
  protos/features.proto protos/names.proto protos/shapes/box.proto
  IMPORT_DIRS protos
  DEPENDS darpc_codegen_units)

add_library(darpc_codegen_tests OBJECT codegen_test.cc)
target_link_libraries(darpc_codegen_tests PUBLIC darpc_codegen_protos GTest::gmock)
