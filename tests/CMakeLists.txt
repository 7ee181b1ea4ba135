# unit/NAME.c is a cmocka test of the internal layers. system/test_NAME.py tests the built product
# with pytest, often by running a program from programs/.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

get_property(layers GLOBAL PROPERTY TAPLINE_LAYERS)
list(REMOVE_ITEM layers tl_preload)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(file ${unit_tests})
    get_filename_component(name ${file} NAME_WE)
    add_executable(unit_${name} ${file})
    target_link_libraries(unit_${name} PRIVATE ${layers} PkgConfig::CMOCKA)
    set_target_properties(unit_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
    add_test(NAME unit/${name} COMMAND unit_${name})
    set_tests_properties(unit/${name} PROPERTIES TIMEOUT 600)
endforeach()

# programs/NAME.c is built with programs/NAME.man, if there is one. A folder in programs/ has its
# own CMakeLists.txt, for whatever needs more.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(file ${programs})
    get_filename_component(name ${file} NAME_WE)
    add_executable(program_${name} ${file})
    target_link_libraries(program_${name} PRIVATE tapline::tapline)
    set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/programs/${name}.man)
        tapline_generate(program_${name} MANIFEST programs/${name}.man PREFIX ${name})
    endif()
endforeach()
file(GLOB program_folders CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(file ${program_folders})
    get_filename_component(folder ${file} DIRECTORY)
    get_filename_component(name ${folder} NAME)
    add_subdirectory(${folder} folders/${name})
endforeach()

file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(file ${system_tests})
    get_filename_component(name ${file} NAME_WE)
    string(REPLACE test_ system/ name ${name})
    add_test(NAME ${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${file})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
        "TEST_BUILD=${PROJECT_BINARY_DIR};TEST_SANITIZE=${TAPLINE_SANITIZE};PYTHONDONTWRITEBYTECODE=1")

    # What the observer can see depends on its getting a processor in time, so its tests run alone.
    file(STRINGS ${file} tests_observer REGEX "^from observing import")
    if(tests_observer OR name MATCHES "^system/(incidents|subscriptions)$")
        set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
    endif()
endforeach()
