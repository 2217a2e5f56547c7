add_subdirectory(cli)
add_subdirectory(client)
add_subdirectory(datanode)
add_subdirectory(server)
