using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Analysis;

static class Collections
{
    /// <summary>collections FILE: the garbage collections that TraceEvent's analysis finds, as JSON.</summary>
    [Mode("collections")]
    static void Run(string[] args)
    {
        using var source = new EventPipeEventSource(args[0]);
        source.NeedLoadedDotNetRuntimes();
        source.Process();
        var collections = source.Processes()
            .SelectMany(process => process.LoadedDotNetRuntime()?.GC.GCs ?? [])
            .Where(gc => gc.IsComplete)
            .Select(gc => new
            {
                number = gc.Number,
                generation = gc.Generation,
                kind = gc.Type.ToString(),
                reason = gc.Reason.ToString(),
                pause_ms = gc.PauseDurationMSec,
                heap_before_bytes = gc.HeapSizeBeforeMB * 1e6,
                heap_after_bytes = gc.HeapSizeAfterMB * 1e6,
                promoted_bytes = gc.PromotedMB * 1e6,
            });
        Console.WriteLine(JsonSerializer.Serialize(collections));
    }
}
