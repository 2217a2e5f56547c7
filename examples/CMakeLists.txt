# darpc's own build compiles the examples only to test them.
add_compile_options(-O0)

add_subdirectory(hello) # First, since others use its .proto.

add_subdirectory(bulk)
add_subdirectory(cache)
add_subdirectory(chain)
add_subdirectory(discovery)
add_subdirectory(epoll)
add_subdirectory(hooks)
add_subdirectory(streams)
add_subdirectory(tracing)
