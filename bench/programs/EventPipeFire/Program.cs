// usage: EventPipeFire integers|text COUNT THREADS
//
// The workloads of ../fire, through EventSource.
using System.Diagnostics;

Action<int> loop = args[0] == "text" ? LoopText : LoopIntegers;
int count = int.Parse(args[1]);
int threadCount = int.Parse(args[2]);

// Lets the JIT reach its best code before the clock starts.
const int WarmUpRounds = 5;
const int WarmUpCount = 1000;
for (int round = 0; round < WarmUpRounds; round++)
{
    loop(WarmUpCount);
    Thread.Sleep(150);
}

long elapsedTicks = 0;
var threads = Enumerable.Range(0, threadCount).Select(_ => new Thread(() =>
{
    long start = Stopwatch.GetTimestamp();
    loop(count);
    Interlocked.Add(ref elapsedTicks, Stopwatch.GetTimestamp() - start);
})).ToList();
threads.ForEach(thread => thread.Start());
threads.ForEach(thread => thread.Join());

long timed = (long)count * threadCount;
double ns = elapsedTicks * 1e9 / Stopwatch.Frequency / timed;
Console.WriteLine($"{{\"fired\": {timed + WarmUpRounds * WarmUpCount}, \"ns\": {ns}}}");

static void LoopIntegers(int count)
{
    for (int i = 0; i < count; i++)
        BenchSource.Log.Integers(i, count - i);
}

static void LoopText(int count)
{
    for (int i = 0; i < count; i++)
        BenchSource.Log.Text("GET /api/v2/customers/1234567/orders?p=1");
}
