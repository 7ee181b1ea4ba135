# How everything in this project is compiled, and where it is put.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE TAPLINE_WARN_IN_HEADERS)
add_compile_options(
    -ffunction-sections -fdata-sections
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>
    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
    $<$<BOOL:${TAPLINE_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections)

if(TAPLINE_SANITIZE)
    set(TAPLINE_SANITIZE_FLAGS -fsanitize=${TAPLINE_SANITIZE} -fno-sanitize-recover=all)
    add_compile_options(${TAPLINE_SANITIZE_FLAGS})
    add_link_options(${TAPLINE_SANITIZE_FLAGS})
    add_compile_definitions(TL_SANITIZE)
endif()
if(TAPLINE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
