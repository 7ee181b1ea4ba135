/* The .NET runtime's providers, and those of its events that Tapline itself writes or acts on. */
#ifndef TL_MODEL_RUNTIME_H
#define TL_MODEL_RUNTIME_H

#define TL_DOTNET_RUNTIME "Microsoft-Windows-DotNETRuntime"
#define TL_DOTNET_RUNDOWN "Microsoft-Windows-DotNETRuntimeRundown"
#define TL_DOTNET_SAMPLER "Microsoft-DotNETCore-SampleProfiler"
#define TL_DOTNET_EVENTPIPE "Microsoft-DotNETCore-EventPipe"

/* In the rundown provider, a load's id lists what was there at a session's start, and an unload's
 * what is there at its end. */
enum tl_runtime_event {
    TL_RUNTIME_ALLOCATION_TICK = 10,
    TL_RUNTIME_OBJECT_ALLOCATION_HIGH = 20,
    TL_RUNTIME_OBJECT_ALLOCATION_LOW = 32,
    TL_RUNTIME_METHOD_LOAD = 143,
    TL_RUNTIME_METHOD_UNLOAD = 144,
    TL_RUNTIME_MODULE_LOAD = 152,
    TL_RUNTIME_MODULE_UNLOAD = 153,
    TL_RUNDOWN_MODULE_AT_START = 153,
    TL_RUNDOWN_MODULE_AT_END = 154,
    TL_RUNTIME_ALLOCATION_SAMPLED = 303
};

/* The payload of the sampler's one event. dotnet-trace counts only the time of running threads as
 * CPU time; to the runtime, these mean "in native code" and "in managed code". */
enum tl_sample_type {
    TL_SAMPLE_IDLE = 1,
    TL_SAMPLE_RUNNING = 2
};

/* The runtime's module events have no room for addresses or a build id, so an event of the
 * provider "Tapline" follows each that we write: u64 ModuleID, Start, End and Bias; strings BuildId
 * (in hexadecimal) and Path. A function that has no symbol is named by its address in the file,
 * with this prefix. */
#define TL_NATIVE_MODULE_ID 16
#define TL_NAMELESS_PREFIX "0x"

#endif
