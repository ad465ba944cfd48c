# Long measurements that need nncc's insides. They are built with the tests, and run only by hand.
foreach(name estimates recovery)
  add_executable(nncc_${name} ${name}.cpp)
  target_link_libraries(nncc_${name} PRIVATE nncc_driver)
endforeach()
