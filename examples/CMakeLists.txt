add_subdirectory(cache)
add_subdirectory(chain)
add_subdirectory(hello)
add_subdirectory(tracing)
