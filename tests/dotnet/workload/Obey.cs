using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.Net;
using System.Net.Sockets;
using System.Runtime.InteropServices;

static class Obey
{
    [EventSource(Name = "Workload-Shop")]
    sealed class Source : EventSource
    {
        [Event(1)]
        public void Tick(int number) => WriteEvent(1, number);
    }

    /// <summary>
    /// obey: a process to attach to. It says "ready", and then "done" after each line of input:
    /// burst COUNT, spike, sell COUNT or load LIBRARY.
    /// </summary>
    [Mode("obey")]
    static void Run(string[] args)
    {
        using var source = new Source();
        using var shelves = new PollingCounter("shelves", source, () => 12) { DisplayUnits = "m" };
        using var visits = new IncrementingEventCounter("visits", source);
        using var meter = new Meter("Workload.Till");
        meter.CreateObservableGauge("float", () => 42.5, "EUR");
        var sold = meter.CreateCounter<long>("sold");
        var price = meter.CreateHistogram<double>("price");

        Console.WriteLine("ready");
        while (Console.ReadLine()?.Split(' ') is { } words)
        {
            switch (words[0])
            {
                case "burst":
                    Burst(source, int.Parse(words[1]));
                    break;
                case "spike":
                    Spike();
                    break;
                case "sell":
                    sold.Add(long.Parse(words[1]), new KeyValuePair<string, object?>("item", "tea"));
                    visits.Increment(long.Parse(words[1]));
                    price.Record(8);
                    break;
                case "load":
                    NativeLibrary.Load(words[1]);
                    break;
            }
            Console.WriteLine("done");
        }
    }

    static void Burst(Source source, int count)
    {
        for (int number = 0; number < count; number++)
        {
            source.Tick(number);
        }
    }

    /// <summary>One of each cause of a slow request.</summary>
    static void Spike()
    {
        for (int i = 0; i < 100; i++)
        {
            GC.KeepAlive(new byte[50_000]);
        }
        GC.Collect();

        var gate = new object();
        long contended = Monitor.LockContentionCount;
        var rival = new Thread(() => { lock (gate) { } });
        lock (gate)
        {
            rival.Start();
            while (Monitor.LockContentionCount == contended)
            {
                Thread.Sleep(1);
            }
        }
        rival.Join();

        using var never = new ManualResetEvent(false);
        never.WaitOne(1);

        // A port of our own that does not listen, so the request ends in an exception.
        using var closed = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        closed.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        Task.Run(() => client.GetAsync($"http://{closed.LocalEndPoint}/")).ContinueWith(_ => { }).Wait();
    }
}
