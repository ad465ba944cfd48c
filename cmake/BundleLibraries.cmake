# Runs during an install. Copies the shared libraries that `program` needs and the one that is
# `loaded` as it runs, except the C and C++ runtimes, with the licences of all that nncc contains.
# They keep their names, because only that program loads them, in a process of its own.

set(CMAKE_OBJDUMP "${toolchain}/bin/objdump")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" LIBRARIES "${loaded}"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
foreach(folder program_folder library_folder licence_folder)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  set(${folder} "$ENV{DESTDIR}${${folder}}")
  file(MAKE_DIRECTORY "${${folder}}")
endforeach()

cmake_path(RELATIVE_PATH library_folder BASE_DIRECTORY "${program_folder}" OUTPUT_VARIABLE relative)
file(RPATH_SET FILE "${program_folder}/nncc" NEW_RPATH "$ORIGIN/${relative}")

set(names "")
foreach(library IN LISTS libraries loaded)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${library_folder}/${name}")
  list(APPEND names "${name}")
endforeach()

# These are compiled into the program.
set(packages cli11 flatbuffers lld llvmdev nlohmann_json)
list(JOIN names "|" names)
file(GLOB records "${toolchain}/conda-meta/*.json")
foreach(record IN LISTS records)
  file(READ "${record}" text)
  if(text MATCHES "\"lib/(${names})\"")
    string(JSON package GET "${text}" name)
    list(APPEND packages "${package}")
  endif()
endforeach()
# GCC's libraries keep theirs in the toolchain itself.
list(REMOVE_ITEM packages libgomp _openmp_mutex)
file(COPY "${toolchain}/share/licenses/" DESTINATION "${licence_folder}")
foreach(package IN LISTS packages)
  file(COPY "${toolchain}/licenses/${package}" DESTINATION "${licence_folder}")
endforeach()
foreach(package halide onnx)
  file(GLOB licences "${toolchain}/lib/python3.??/site-packages/${package}-*.dist-info/licenses")
  file(COPY "${licences}/" DESTINATION "${licence_folder}/${package}")
endforeach()
