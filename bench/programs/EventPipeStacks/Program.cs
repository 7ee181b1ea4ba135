// usage: EventPipeStacks LEVELS COUNT
//
// Fires COUNT events from LEVELS calls deep, and prints what a call cost.
using System.Diagnostics;
using System.Runtime.CompilerServices;

int levels = int.Parse(args[0]);
int count = int.Parse(args[1]);

// The first event pays for compiling the code.
Descend(levels, 1);
long start = Stopwatch.GetTimestamp();
Descend(levels, count - 1);
double ns = Stopwatch.GetElapsedTime(start).TotalNanoseconds / Math.Max(count - 1, 1);
Console.WriteLine($"{{\"fired\": {count}, \"ns\": {ns}}}");

[MethodImpl(MethodImplOptions.NoInlining)]
static int Descend(int levels, int count)
{
    if (levels > 1)
        return Descend(levels - 1, count) + 1;
    for (int i = 0; i < count; i++)
        BenchSource.Log.Integers(i, count - i);
    return 0;
}
