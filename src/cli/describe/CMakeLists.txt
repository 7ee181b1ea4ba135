# Man pages and shell completion, made from the tables that --help prints.
add_executable(tapline_describe main.c man.c completion.c)
target_link_libraries(tapline_describe PRIVATE tl_cli)
target_compile_definitions(tapline_describe PRIVATE TL_VERSION="${PROJECT_VERSION}")
set_target_properties(tapline_describe PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# describe(FILE DESTINATION ARGUMENT...): makes share/FILE and installs it.
function(describe file destination)
    set(path ${PROJECT_BINARY_DIR}/share/${file})
    get_filename_component(folder ${path} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${path} COMMAND tapline_describe ${ARGN} > ${path}
        DEPENDS tapline_describe VERBATIM)
    install(FILES ${path} DESTINATION ${destination})
    set(described ${described} ${path} PARENT_SCOPE)
endfunction()

describe(bash/tapline ${CMAKE_INSTALL_DATADIR}/bash-completion/completions bash)
describe(zsh/_tapline ${CMAKE_INSTALL_DATADIR}/zsh/site-functions zsh)
describe(fish/tapline.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d fish)
describe(man1/tapline.1 ${CMAKE_INSTALL_MANDIR}/man1 man)
foreach(file ${command_files})
    get_filename_component(command ${file} NAME_WE)
    describe(man1/tapline-${command}.1 ${CMAKE_INSTALL_MANDIR}/man1 man ${command})
endforeach()
add_custom_target(tapline_descriptions ALL DEPENDS ${described})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
