using System.Diagnostics;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;

/// <summary>Problems of known size, for reports to find. Each prints what it measured itself.</summary>
static class Planted
{
    sealed class Crate
    {
        public readonly long[] Contents = new long[125];
    }

    static object? sink;

    /// <summary>planted PROBLEM...: any of gc, lock, cpu, alloc, throw, jit and starve.</summary>
    [Mode("planted")]
    static void Run(string[] args)
    {
        var problems = new Dictionary<string, Func<double>>
        {
            ["gc"] = Churn,
            ["lock"] = Contend,
            ["cpu"] = SpinAndSleep,
            ["alloc"] = Hoard,
            ["throw"] = ThrowOften,
            ["jit"] = CompileGiant,
            ["starve"] = Starve,
        };
        foreach (string name in args)
        {
            Console.WriteLine($"{name} {problems[name]()}");
        }
    }

    /// <summary>Collections of every kind. Returns how many there were.</summary>
    static double Churn()
    {
        var kept = new object[400_000];
        for (int i = 0; i < 3_000_000; i++)
        {
            kept[i * 7919L % kept.Length] = new byte[40];
            if (i % 500_000 == 499_999)
            {
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            }
        }
        GC.Collect();
        return GC.CollectionCount(0);
    }

    /// <summary>Returns the milliseconds that a thread spent getting a lock.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static double Contend()
    {
        var gate = new object();
        using var held = new ManualResetEventSlim();
        var holder = new Thread(() =>
        {
            lock (gate)
            {
                long contended = Monitor.LockContentionCount;
                held.Set();
                while (Monitor.LockContentionCount == contended)
                {
                    Thread.Sleep(1);
                }
                Thread.Sleep(400);
            }
        });
        holder.Start();
        while (!held.IsSet)
        {
            Thread.Yield();
        }
        var clock = Stopwatch.StartNew();
        lock (gate)
        {
            return clock.Elapsed.TotalMilliseconds;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double Spin()
    {
        var clock = Stopwatch.StartNew();
        ulong state = 1;
        while (clock.ElapsedMilliseconds < 400)
        {
            for (int i = 0; i < 1_000_000; i++)
            {
                state = state * 6364136223846793005 + 1;
            }
        }
        sink = state;
        return clock.Elapsed.TotalMilliseconds;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Doze() => Thread.Sleep(600);

    /// <summary>Returns the milliseconds of spinning.</summary>
    static double SpinAndSleep()
    {
        double spun = Spin();
        Doze();
        return spun;
    }

    /// <summary>Returns the bytes allocated.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static double Hoard()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 400_000; i++)
        {
            sink = new Crate();
        }
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Refuse(int number) => throw new InvalidDataException($"order {number} is bad");

    static double ThrowOften()
    {
        const int Count = 300;
        for (int i = 0; i < Count; i++)
        {
            try
            {
                Refuse(i);
            }
            catch (InvalidDataException)
            {
            }
        }
        return Count;
    }

    /// <summary>Returns the milliseconds that it took to make one method, its IL included.</summary>
    static double CompileGiant()
    {
        var x = Expression.Parameter(typeof(long));
        var steps = Enumerable.Range(1, 10_000).Select(i => Expression.Assign(
            x, Expression.Divide(Expression.Multiply(x, x), Expression.Constant((long)i))));
        var giant = Expression.Lambda<Func<long, long>>(Expression.Block(steps), "Giant", [x]);
        var clock = Stopwatch.StartNew();
        giant.Compile()(3);
        return clock.Elapsed.TotalMilliseconds;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void BlockOn(Task task) => task.Wait();

    /// <summary>Takes every worker with a blocking wait, and then with a sleep. Returns their number.</summary>
    static double Starve()
    {
        int count = Environment.ProcessorCount + 2;
        var allBlocked = new TaskCompletionSource();
        int blocked = 0;
        Task.WaitAll(Enumerable.Range(0, count).Select(_ => Task.Run(() =>
        {
            if (Interlocked.Increment(ref blocked) == count)
            {
                Thread.Sleep(100);
                allBlocked.SetResult();
            }
            BlockOn(allBlocked.Task);
        })));

        int sleepers = ThreadPool.ThreadCount + 1;
        int asleep = 0;
        Task.WaitAll(Enumerable.Range(0, sleepers).Select(_ => Task.Run(() =>
        {
            Interlocked.Increment(ref asleep);
            while (Volatile.Read(ref asleep) < sleepers)
            {
                Thread.Sleep(5);
            }
        })));
        return ThreadPool.ThreadCount;
    }
}
