# Compiles the C++ of the manual. The Nth block of PAGE.md becomes PAGE-N.inc, and snippets.cc gives
# each the surroundings that it needs.

function(darpc_extract_snippets page)
  cmake_path(GET page STEM name)
  file(READ ${page} rest)
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/snippets.cc surroundings)
  foreach(n RANGE 1 99)
    string(FIND "${rest}" "```cpp\n" start)
    if(start EQUAL -1)
      return()
    endif()
    math(EXPR start "${start} + 7")
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)
    file(CONFIGURE OUTPUT ${name}-${n}.inc CONTENT "@code@" @ONLY)
    if(NOT surroundings MATCHES "#include \"${name}-${n}\\.inc\"")
      message(SEND_ERROR "tests/project/docs/snippets.cc does not include ${name}-${n}.inc")
    endif()
  endforeach()
endfunction()

add_test(NAME Docs.LinksAndErrorsExist COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.sh)

if(DARPC_SANITIZE OR NOT TARGET darpc::prometheus)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} snippets.cc)
foreach(page IN LISTS pages)
  darpc_extract_snippets(${page})
endforeach()

# The first page's programs are compiled against the .proto file that the page itself shows.
file(READ ${PROJECT_SOURCE_DIR}/docs/getting-started.md first_page)
string(REGEX MATCH "```proto\n([^`]*)```" block "${first_page}")
file(CONFIGURE OUTPUT counter.proto CONTENT "@CMAKE_MATCH_1@" @ONLY)

darpc_add_proto(darpc_docs_proto manual.proto ${CMAKE_CURRENT_BINARY_DIR}/counter.proto)
add_library(darpc_docs_snippets OBJECT snippets.cc)
target_include_directories(darpc_docs_snippets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(darpc_docs_snippets PRIVATE -Wno-unused -Wno-unused-parameter)
target_link_libraries(darpc_docs_snippets PRIVATE
  darpc_docs_proto greeter_proto namenode_client darpc::prometheus darpc::testing GTest::gtest)
