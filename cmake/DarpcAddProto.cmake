# darpc_add_proto(<target> <proto>... [IMPORT_DIRS <dir>...] [DEPENDS <proto target>...]
#                 [MESSAGES <target>])
#
# Makes <target>, a static library of the messages, services and stubs of the .proto files. With
# MESSAGES it has only the services and stubs, and that other target compiles the messages. Linking
# it brings darpc::darpc along. docs/reference.md has the details.

cmake_policy(VERSION 3.25)

function(darpc_add_proto target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MESSAGES" "IMPORT_DIRS;DEPENDS")
  set(call "darpc_add_proto(${target})")
  if(target MATCHES "\\.proto$" OR NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${call}: give a target's name and then at least one .proto file")
  endif()
  if(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${call}: nothing follows ${arg_KEYWORDS_MISSING_VALUES}")
  endif()

  if(DEFINED arg_MESSAGES AND NOT TARGET "${arg_MESSAGES}")
    message(FATAL_ERROR "${call}: ${arg_MESSAGES} in MESSAGES is not a target")
  endif()

  # Imported targets are local to a directory, and the caller's may not be below darpc's.
  _darpc_find_protobuf()
  if(NOT TARGET protobuf::protoc)
    message(FATAL_ERROR "${call}: cannot find protoc; install protobuf-compiler")
  endif()

  _darpc_import_dirs("${call}" "${arg_IMPORT_DIRS}" "${arg_DEPENDS}" import_dirs)
  set(protos "")
  set(names "")
  foreach(proto IN LISTS arg_UNPARSED_ARGUMENTS)
    _darpc_resolve_proto("${call}" proto)
    _darpc_name_proto("${proto}" import_dirs name)
    if(name IN_LIST names)
      message(FATAL_ERROR "${call}: two files go by the name ${name}; list each once, and put a "
                          "directory above both in IMPORT_DIRS")
    endif()
    list(APPEND protos "${proto}")
    list(APPEND names "${name}")
  endforeach()

  set(out_dir "${CMAKE_CURRENT_BINARY_DIR}/${target}.generated")
  if(DEFINED arg_MESSAGES)
    set(scope INTERFACE)
    add_library(${target} INTERFACE) # The stubs are only headers.
  else()
    set(scope PUBLIC)
    add_library(${target} STATIC)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_CLANG_TIDY "")
    target_compile_options(${target} PRIVATE -w) # Nobody can act on a warning in protoc's code.
  endif()
  foreach(proto name IN ZIP_LISTS protos names)
    _darpc_generate(${target} "${proto}" "${name}" "${import_dirs}" "${out_dir}")
  endforeach()
  set_target_properties(${target} PROPERTIES DARPC_IMPORT_DIRS "${import_dirs}")
  target_include_directories(${target} SYSTEM ${scope} "$<BUILD_INTERFACE:${out_dir}>")
  target_compile_features(${target} ${scope} cxx_std_20)
  target_link_libraries(${target} ${scope} ${arg_MESSAGES} ${arg_DEPENDS} darpc::darpc)
endfunction()

# Sets `result` to the directories in which imports are looked up, in order.
function(_darpc_import_dirs call given_dirs dependencies result)
  set(dirs "")
  foreach(dir IN LISTS given_dirs)
    get_filename_component(dir "${dir}" ABSOLUTE)
    if(NOT IS_DIRECTORY "${dir}")
      message(FATAL_ERROR "${call}: ${dir} in IMPORT_DIRS is not a directory")
    endif()
    list(APPEND dirs "${dir}")
  endforeach()
  list(APPEND dirs "${CMAKE_CURRENT_SOURCE_DIR}")
  foreach(dependency IN LISTS dependencies)
    set(inherited "")
    if(TARGET "${dependency}")
      get_target_property(inherited "${dependency}" DARPC_IMPORT_DIRS)
    endif()
    if(NOT inherited)
      message(FATAL_ERROR "${call}: ${dependency} in DEPENDS is not a target that an earlier "
                          "darpc_add_proto made")
    endif()
    list(APPEND dirs ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES dirs)
  set(${result} "${dirs}" PARENT_SCOPE)
endfunction()

# Makes the path in `proto_variable` absolute, and checks it.
function(_darpc_resolve_proto call proto_variable)
  set(given "${${proto_variable}}")
  if(NOT given MATCHES "\\.proto$")
    message(FATAL_ERROR "${call}: ${given} is not a .proto file, IMPORT_DIRS, DEPENDS or MESSAGES")
  endif()
  get_filename_component(path "${given}" ABSOLUTE)
  get_source_file_property(generated "${path}" GENERATED)
  if(NOT EXISTS "${path}" AND NOT generated)
    message(FATAL_ERROR "${call}: ${path} does not exist")
  endif()
  set(${proto_variable} "${path}" PARENT_SCOPE)
endfunction()

# Sets `result` to the name that protoc will give `proto`: its path below the first directory in
# `dirs_variable` that holds it. If none does, its own directory joins them.
function(_darpc_name_proto proto dirs_variable result)
  cmake_path(GET proto PARENT_PATH own_dir)
  foreach(dir IN LISTS ${dirs_variable} own_dir)
    cmake_path(IS_PREFIX dir "${proto}" holds_it)
    if(holds_it)
      cmake_path(RELATIVE_PATH proto BASE_DIRECTORY "${dir}" OUTPUT_VARIABLE name)
      set(dirs ${${dirs_variable}} "${dir}")
      list(REMOVE_DUPLICATES dirs)
      set(${dirs_variable} "${dirs}" PARENT_SCOPE)
      set(${result} "${name}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

function(_darpc_generate target proto name import_dirs out_dir)
  string(REGEX REPLACE "\\.proto$" "" stem "${name}")
  set(stem "${out_dir}/${stem}")
  set(outputs "${stem}.darpc.h")
  get_target_property(type ${target} TYPE)
  string(COMPARE NOTEQUAL ${type} INTERFACE_LIBRARY with_messages)
  if(with_messages)
    list(APPEND outputs "${stem}.pb.cc" "${stem}.pb.h")
  endif()
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/DarpcRunProtoc.cmake")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}"
            "-DPROTOC=$<TARGET_FILE:protobuf::protoc>"
            "-DPLUGIN=$<TARGET_FILE:darpc::protoc-gen-darpc>"
            "-DPROTO=${proto}" "-DIMPORT_DIRS=${import_dirs}" "-DOUT_DIR=${out_dir}"
            "-DNAME=${name}" "-DSTEM=${stem}" "-DWITH_MESSAGES=${with_messages}" -P "${script}"
    DEPENDS "${proto}" "${script}" protobuf::protoc darpc::protoc-gen-darpc
    DEPFILE "${stem}.d"
    COMMENT "Generating C++ from ${name}"
    VERBATIM)
  target_sources(${target} PRIVATE ${outputs})
endfunction()
