darpc_add_proto(darpc_codegen_units protos/vendor/units/length.proto IMPORT_DIRS protos/vendor)
darpc_add_proto(darpc_codegen_protos
  protos/features.proto protos/names.proto protos/shapes/box.proto
  IMPORT_DIRS protos
  DEPENDS darpc_codegen_units)

add_library(darpc_codegen_tests OBJECT codegen_test.cc)
target_compile_options(darpc_codegen_tests PRIVATE -O0) # Optimising tests costs time and shows nothing.
target_compile_definitions(darpc_codegen_tests PRIVATE
  DARPC_GENERATED_DIR="${CMAKE_CURRENT_BINARY_DIR}/darpc_codegen_protos.generated")
target_link_libraries(darpc_codegen_tests PUBLIC darpc_codegen_protos GTest::gmock)
