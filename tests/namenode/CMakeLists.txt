add_subdirectory(client)
add_subdirectory(datanode)
add_subdirectory(fs)
add_subdirectory(server)
