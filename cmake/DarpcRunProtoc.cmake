# The build step of darpc_add_proto: runs PROTOC with PLUGIN on PROTO, which protoc calls NAME,
# searching IMPORT_DIRS. The code goes below OUT_DIR, as STEM.darpc.h and, if WITH_MESSAGES is true,
# STEM.pb.h and STEM.pb.cc. The list of the files read goes to STEM.d.

cmake_minimum_required(VERSION 3.25)

function(escape_for_make variable)
  string(REGEX REPLACE "([ #])" "\\\\\\1" escaped "${${variable}}")
  string(REPLACE "$" "$$" escaped "${escaped}")
  set(${variable} "${escaped}" PARENT_SCOPE)
endfunction()

# protoc 3.21 takes each part of a package for a namespace as it stands. A keyword is then not C++,
# and `std` hides the standard library from protoc's own code. Keywords get the underscore that
# protoc-gen-darpc expects; the patterns that find them are never valid C++.
function(repair_namespaces file)
  string(JOIN "|" keywords
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq)
  file(READ "${file}" code)
  string(REPLACE "\nnamespace std {" "\nnamespace std { using namespace ::std;" code "${code}")
  string(REGEX REPLACE "\nnamespace (${keywords}) {" "\nnamespace \\1_ {" code "${code}")
  while(code MATCHES "::(${keywords})::")
    string(REPLACE "${CMAKE_MATCH_0}" "::${CMAKE_MATCH_1}_::" code "${code}")
  endwhile()
  file(WRITE "${file}" "${code}")
endfunction()

# Any target that the user links may supply a header of messages, so only the compiler can tell that
# one is missing. `advice` is then its error, with \\1 for the .proto file's name without its ending.
function(explain_missing_messages file advice)
  file(READ "${file}" code)
  string(REGEX REPLACE "\n#include \"([^\"]+)\\.pb\\.h\""
    "\n#if !__has_include(\"\\1.pb.h\")\n#error \"${advice}\"\n#endif\\0" code "${code}")
  file(WRITE "${file}" "${code}")
endfunction()

cmake_path(GET STEM PARENT_PATH directory)
file(MAKE_DIRECTORY "${directory}")
list(TRANSFORM IMPORT_DIRS PREPEND "--proto_path=")
set(messages "")
if(WITH_MESSAGES)
  set(messages "--cpp_out=${OUT_DIR}")
endif()
execute_process(
  COMMAND "${PROTOC}" ${IMPORT_DIRS} "--plugin=protoc-gen-darpc=${PLUGIN}" ${messages}
          "--darpc_out=${OUT_DIR}" "--dependency_out=${STEM}.inputs" "${PROTO}"
  RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "protoc failed on ${PROTO}: ${status}")
endif()
if(WITH_MESSAGES)
  repair_namespaces("${STEM}.pb.h")
  repair_namespaces("${STEM}.pb.cc")
  explain_missing_messages("${STEM}.pb.h" "${NAME} imports \\1.proto, which is not listed: add it to \
darpc_add_proto, or link the target that compiles it")
else()
  explain_missing_messages("${STEM}.darpc.h" "the target in MESSAGES gives no \\1.pb.h: it must \
compile ${NAME} under that name, and have the header in its public include directories")
endif()

# protoc writes a make rule but escapes nothing in it, so a path with a space would never be up to
# date. It does put each input on a line of its own.
file(READ "${STEM}.inputs" rule)
file(REMOVE "${STEM}.inputs")
string(REGEX REPLACE "^.*\\.(h|cc): " "" inputs "${rule}")
string(REPLACE "\\\n " ";" inputs "${inputs}")
escape_for_make(inputs)
list(JOIN inputs " \\\n  " inputs)
set(output "${STEM}.darpc.h")
escape_for_make(output)
file(WRITE "${STEM}.d" "${output}: ${inputs}\n")
