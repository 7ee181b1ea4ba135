# Each folder here is an example, written as a program that uses Tapline would be.
file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file ${examples})
    get_filename_component(folder ${file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
