// Fires as many events each second as its argument says, until it is killed.
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Globalization;

int perStep = int.Parse(args[0], CultureInfo.InvariantCulture) / 100;
using var source = new BenchSource();
Console.WriteLine("ready");
var clock = Stopwatch.StartNew();
for (int step = 1; ; step++)
{
    for (int i = 0; i < perStep; i++)
    {
        source.Integers(step, i);
    }
    Thread.Sleep(Math.Max(0, step * 10 - (int)clock.ElapsedMilliseconds));
}

[EventSource(Name = "Bench")]
sealed class BenchSource : EventSource
{
    [Event(1)]
    public void Integers(int first, int second) => WriteEvent(1, first, second);
}
