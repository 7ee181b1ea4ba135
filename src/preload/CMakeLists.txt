# The libraries that `tapline run` preloads. They see libtapline as any program does, and share its
# one copy with a program that links it too. Allocations have a library of their own, so that
# nothing stands in malloc's way unless they are asked for.
if(TAPLINE_SANITIZE)
    return() # a program without the sanitizer could not load them
endif()

function(tl_add_preload name)
    cmake_parse_arguments(PARSE_ARGV 1 preload "" "" "SOURCES;EVENTS")
    add_library(${name} SHARED exports.c next.c ${preload_SOURCES})
    tapline_generate(${name} MANIFEST ${PROJECT_SOURCE_DIR}/manifests/dotnet_runtime.man
        PREFIX dotnet CORECLR INCLUDE ${preload_EVENTS})
    # Generated code is not for the linter.
    target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.tapline)
    # A hook that only passes the call on must jump, or it would show in every stack below it.
    target_compile_options(${name} PRIVATE -O2 -fno-plt)
    target_link_libraries(${name} PRIVATE tapline Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(${name} PRIVATE LINKER:-z,now)
    tl_install(${name})
endfunction()

find_package(Threads REQUIRED)
tl_add_preload(tapline-preload
    SOURCES boehm.c exceptions.c forks.c isolation.c locks.c modules.c sanitizer.c threads.c
    EVENTS ContentionStart_V2 ContentionStop_V1 ExceptionThrown_V1 ModuleLoad_V1 ModuleUnload_V1
           ThreadCreating ThreadCreated ThreadTerminated GCSuspendEEBegin_V1 GCSuspendEEEnd_V1
           GCStart_V1 GCEnd_V1 GCHeapStats_V1 GCRestartEEBegin_V1 GCRestartEEEnd_V1)
tl_add_preload(tapline-preload-alloc SOURCES allocations.c EVENTS AllocationSampled)
