# pip puts this into share/cmake/nncc, and the command into bin.
if(NOT TARGET nncc::nncc)
  get_filename_component(_nncc_program "${CMAKE_CURRENT_LIST_DIR}/../../../bin/nncc" ABSOLUTE)
  add_executable(nncc::nncc IMPORTED)
  set_target_properties(nncc::nncc PROPERTIES IMPORTED_LOCATION "${_nncc_program}")
  unset(_nncc_program)
endif()
