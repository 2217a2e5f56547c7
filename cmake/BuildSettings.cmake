# How darpc's own targets are compiled. Nothing here reaches a project that uses darpc.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  find_program(DARPC_CCACHE ccache)
  if(DARPC_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    # With the checkout's path kept out of the objects, all checkouts share their cached results.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${DARPC_CCACHE})
    add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

add_compile_options(-Wall -Wextra -Wshadow $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
                    $<$<BOOL:${DARPC_WERROR}>:-Werror>)

if(DARPC_SANITIZE)
  add_compile_options(-fsanitize=${DARPC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DARPC_SANITIZE})
endif()

# The options for a file that includes CLI11, which is slow to optimise and runs only at start-up.
# A release keeps -O1, because the linker may use that file's copy of an inline function everywhere.
if(DARPC_SANITIZE)
  set(darpc_cli11_options -O0)
else()
  set(darpc_cli11_options $<$<CONFIG:Release>:-O1>)
endif()

# Compiles the sources of each of a target's directories as one file, since most of the time goes to
# the headers. Names in the unnamed namespaces of one directory must therefore differ.
function(darpc_compile_by_directory target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    string(MAKE_C_IDENTIFIER "in/${directory}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON
    UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()
