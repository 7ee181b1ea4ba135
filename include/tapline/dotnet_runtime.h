/* The events of the .NET runtime, for any runtime to fire: FireEtwGCStart_V2(),
 * EventEnabledGCStart_V2(), dotnet_keyword_GC, dotnet_GCReason_Induced and so on. PerfView,
 * dotnet-trace and `tapline report` then analyse it as they do .NET.
 *
 * Link with -ltapline-dotnet-runtime -ltapline, or with the CMake target tapline::dotnet_runtime.
 */
#ifndef TAPLINE_DOTNET_RUNTIME_H
#define TAPLINE_DOTNET_RUNTIME_H

#include "dotnet.h" /* generated from dotnet_runtime.man */

/* Fires GCDynamicEvent, with which a collector reports what no other event covers: a name, and
 * `size` bytes whose meaning depends on the name. Like the generated functions, it evaluates its
 * arguments only while the event is enabled. */
TAPLINE_INLINE void dotnet_fire_gc_dynamic_event(const char *name, const void *data, size_t size)
{
    FireEtwGCDynamicEvent(name, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX, data, 0);
}
#define dotnet_fire_gc_dynamic_event(...) \
    (EventEnabledGCDynamicEvent() ? dotnet_fire_gc_dynamic_event(__VA_ARGS__) : (void)0)

#endif
