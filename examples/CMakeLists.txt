add_subdirectory(hello)
