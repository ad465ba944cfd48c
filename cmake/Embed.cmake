# cmake -DOUTPUT=embedded.cpp -DFILES=a;b -P Embed.cmake
# Writes the definition of nncc::embedded_file for FILES.

set(text "#include \"codegen/embedded.h\"\n\nstd::string_view nncc::embedded_file(std::string_view name) {\n")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND text "  if (name == \"${name}\") return {\"${escaped}\", ${size}};\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return {};\n}\n")
