// Fires as many events each second as its argument says, until it is killed.
using System.Diagnostics;
using System.Globalization;

int perStep = int.Parse(args[0], CultureInfo.InvariantCulture) / 100;
var source = BenchSource.Log;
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
