using System.Diagnostics.Tracing;

[EventSource(Name = "Bench")]
sealed class BenchSource : EventSource
{
    public static readonly BenchSource Log = new();

    [Event(1)]
    public void Integers(int first, int second) => WriteEvent(1, first, second);

    [Event(2)]
    public void Text(string text) => WriteEvent(2, text);
}
