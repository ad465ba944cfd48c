# Most of the time for one source file goes into headers and templates that its neighbours need too.
# So the files of a folder are compiled as one unit, and their private names must differ.

# Each of the folders that follow `target` is a unit, with all below it. The other files are one more.
function(nncc_compile_in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    set(unit rest)
    foreach(folder IN LISTS ARGN)
      if(source MATCHES "^${folder}/")
        string(MAKE_C_IDENTIFIER ${folder} unit)
      endif()
    endforeach()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
