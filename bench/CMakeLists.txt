# Each folder in programs/ that has a CMakeLists.txt builds the programs of one suite.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB program_folders CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(file ${program_folders})
    get_filename_component(folder ${file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
