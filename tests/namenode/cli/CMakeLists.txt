# add_fs_test(NAME SCRIPT SCHEME [ARG...])
function(add_fs_test name script scheme)
  add_test(NAME Fs.${name}.${scheme}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE_DIR:darpc-fs>
                   ${scheme}://127.0.0.1:0 ${ARGN})
  set_tests_properties(Fs.${name}.${scheme} PROPERTIES TIMEOUT 600)
endfunction()

add_fs_test(Discard discard_test.sh shm)
add_fs_test(Failover failover_test.sh shm)
add_fs_test(Files files_test.sh shm)
add_fs_test(Runbook runbook_test.sh shm)
add_fs_test(Transfers transfers_test.sh shm ${PROJECT_SOURCE_DIR}/include)
foreach(scheme shm tcp)
  add_fs_test(Names names_test.sh ${scheme})
  add_fs_test(Failures failures_test.sh ${scheme})
  add_fs_test(HeaderTree transfers_test.sh ${scheme} /usr/include)
  set_tests_properties(Fs.HeaderTree.${scheme} PROPERTIES COST 30 LABELS slow)
endforeach()
