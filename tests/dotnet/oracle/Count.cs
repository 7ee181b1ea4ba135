using Microsoft.Diagnostics.Tracing;

static class Count
{
    /// <summary>count FILE: the least work that TraceEvent can do on every event.</summary>
    [Mode("count")]
    static void Run(string[] args)
    {
        using var source = new EventPipeEventSource(args[0]);
        long events = 0;
        source.AllEvents += _ => events++;
        source.Process();
        Console.WriteLine($"{{\"events\":{events},\"lost\":{source.EventsLost}}}");
    }
}
