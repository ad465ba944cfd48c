# Runs while a wheel is put together. Copies into it the shared libraries that `program` needs and
# the one that is `loaded` as it runs, with their licences, except the C and C++ runtimes and Halide.
# They keep their names, because only that program loads them, in a process of its own.

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" LIBRARIES "${loaded}"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|Halide)\\.so")
set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/nncc")
file(MAKE_DIRECTORY "${package}/lib" "${package}/licenses")

foreach(library IN LISTS libraries loaded)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${package}/lib/${name}")

  cmake_path(GET real FILENAME real_name)
  execute_process(COMMAND dpkg-query --search "*/${real_name}" OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owners}")
  if(EXISTS "/usr/share/doc/${owner}/copyright")
    file(COPY_FILE "/usr/share/doc/${owner}/copyright" "${package}/licenses/${owner}.txt")
  else()
    message(WARNING "The licence of ${name} was not found: add it before you pass the wheel on")
  endif()
endforeach()
