# The libraries that `tapline run` preloads. They see libtapline as any program does, and share its
# one copy with a program that links it too. Allocations have a library of their own, so that
# nothing stands in malloc's way unless they are asked for.
if(TAPLINE_SANITIZE)
    return() # a program without the sanitizer could not load them
endif()

# These need GNU ld, whichever linker the rest is built with. Gold refuses their options, and lld
# leaves read-only what writable_symbols.ld places, so that a hooked program would crash at once.
add_link_options(-fuse-ld=bfd)

# Makes the hooks' library, NAME-glibc, and its stand-in, NAME.
function(tl_add_preload name)
    cmake_parse_arguments(PARSE_ARGV 1 preload "" "" "SOURCES;EVENTS")
    set(hooks ${name}-glibc)
    add_library(${hooks} SHARED exports.c global_scope.c loading.c next.c plugins.c
        ${preload_SOURCES})
    tapline_generate(${hooks} MANIFEST ${PROJECT_SOURCE_DIR}/manifests/dotnet_runtime.man
        PREFIX dotnet CORECLR INCLUDE ${preload_EVENTS})
    # Generated code is not for the linter.
    target_include_directories(${hooks} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${hooks}.tapline)
    # A hook that only passes the call on must jump, or it would show in every stack below it.
    target_compile_options(${hooks} PRIVATE -O2 -fno-plt)
    target_link_libraries(${hooks} PRIVATE tapline Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(${hooks} PRIVATE LINKER:-z,now)
    tl_install(${hooks})

    # Every process pays for each segment, so this has as few as can be.
    add_library(${name} SHARED stand_in.c)
    target_link_options(${name} PRIVATE -nostdlib LINKER:-z,noseparate-code,-z,norelro
        LINKER:--auxiliary=$<TARGET_FILE_NAME:${hooks}>)
    add_dependencies(${name} ${hooks})
    tl_install(${name})
endfunction()

find_package(Threads REQUIRED)
tl_add_preload(tapline-preload
    SOURCES boehm.c exceptions.c isolation.c locks.c modules.c threads.c
    EVENTS ContentionStart_V2 ContentionStop_V1 ExceptionThrown_V1 ModuleLoad_V1 ModuleUnload_V1
           ThreadCreating ThreadCreated ThreadTerminated GCSuspendEEBegin_V1 GCSuspendEEEnd_V1
           GCStart_V1 GCEnd_V1 GCHeapStats_V1 GCRestartEEBegin_V1 GCRestartEEEnd_V1)
tl_add_preload(tapline-preload-alloc SOURCES allocations.c followed.c EVENTS AllocationSampled)
target_link_options(tapline-preload-alloc-glibc PRIVATE
    LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/writable_symbols.ld)
# For the names of its events. It links nothing of that layer.
target_include_directories(tapline-preload-alloc-glibc PRIVATE ${PROJECT_BINARY_DIR}/layers/model)
