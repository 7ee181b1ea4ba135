using Microsoft.Diagnostics.Tracing.Etlx;

static class Stacks
{
    /// <summary>stacks FILE PROVIDER: a line for each event, with its frames as PerfView names them.</summary>
    [Mode("stacks")]
    static void Run(string[] args)
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(args[0]));
        foreach (var data in log.Events.Where(data => data.ProviderName == args[1]))
        {
            var names = new List<string>();
            for (var frame = data.CallStack(); frame != null; frame = frame.Caller)
            {
                names.Add($"{frame.CodeAddress.ModuleName}!{frame.CodeAddress.FullMethodName}");
            }
            Console.WriteLine(string.Join(' ', names));
        }
    }
}
