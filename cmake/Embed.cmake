# cmake -DOUTPUT=embedded.cpp -DHEADER=folder/embedded.h -DFUNCTION=name -DFILES=a;b -P Embed.cmake
# Defines nncc::FUNCTION, which HEADER declares, to give the content of each of FILES by its name.

set(text "#include \"${HEADER}\"\n\nstd::string_view nncc::${FUNCTION}(std::string_view name) {\n")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND text "  if (name == \"${name}\") return {\"${escaped}\", ${size}};\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return {};\n}\n")
