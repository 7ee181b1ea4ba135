using System.Diagnostics.Tracing;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class RuntimeTour
{
    sealed class Finalizable
    {
        ~Finalizable() => Interlocked.Increment(ref finalized);
    }

    sealed class Listener : EventListener;

    static int finalized;
    static readonly ConditionalWeakTable<object, object> Attached = [];

    /// <summary>tour: briefly uses each part of the runtime that has events of its own.</summary>
    [Mode("tour")]
    static void Run(string[] args)
    {
        Collect();
        DumpHeap();
        Contend();
        Throw();
        UseThreadPool();
        LoadAndCompile();
    }

    static void Collect()
    {
        var kept = new List<byte[]>();
        for (int i = 0; i < 4000; i++)
        {
            var block = new byte[i % 200 == 0 ? 100_000 : 500];
            if (i % 3 == 0)
            {
                kept.Add(block);
            }
        }
        _ = new Finalizable();
        Attached.Add(kept, new object());
        var pinned = GCHandle.Alloc(kept[^1], GCHandleType.Pinned);
        GC.AddMemoryPressure(1000);
        GC.Collect(0);
        GC.Collect(1);
        kept.RemoveRange(0, 500);
        GC.Collect(1);
        CollectInBackground();
        GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.WaitForPendingFinalizers();
        GC.RemoveMemoryPressure(1000);
        pinned.Free();
        GC.KeepAlive(kept);
    }

    // A heap of less than 4 MB for each collecting thread is never collected in the background.
    // And on a busy machine the first such collection may end up blocking.
    static void CollectInBackground()
    {
        var ballast = new byte[Environment.ProcessorCount * 8_000_000];
        bool HasRun() => GC.GetGCMemoryInfo(GCKind.Background).Concurrent;
        for (int tries = 0; tries < 20 && GCSettings.LatencyMode != GCLatencyMode.Batch && !HasRun(); tries++)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            SpinWait.SpinUntil(HasRun, 500);
        }
        GC.KeepAlive(ballast);
    }

    static void DumpHeap()
    {
        const EventKeywords HeapCollect = (EventKeywords)0x800000;
        using var listener = new Listener();
        var runtime = EventSource.GetSources().First(source => source.Name == "Microsoft-Windows-DotNETRuntime");
        listener.EnableEvents(runtime, EventLevel.Informational, HeapCollect);
    }

    static void Contend()
    {
        var gate = new object();
        var waiter = new Thread(() =>
        {
            lock (gate)
            {
                Monitor.Wait(gate, 1);
            }
        });
        lock (gate)
        {
            long before = Monitor.LockContentionCount;
            waiter.Start();
            SpinWait.SpinUntil(() => Monitor.LockContentionCount > before && waiter.ThreadState.HasFlag(ThreadState.WaitSleepJoin));
        }
        waiter.Join();
    }

    static void Throw()
    {
        try
        {
            try
            {
                throw new InvalidOperationException("naïve 日本語");
            }
            finally
            {
                Interlocked.Increment(ref finalized);
            }
        }
        catch (Exception exception) when (exception.Message.Length > 0)
        {
        }
    }

    static void UseThreadPool()
    {
        ThreadPool.SetMinThreads(3, 3);
        Task.WaitAll(Enumerable.Range(0, 8).Select(_ => Task.Run(() => Thread.Sleep(5))));
        using var signal = new AutoResetEvent(true);
        using var done = new ManualResetEvent(false);
        ThreadPool.RegisterWaitForSingleObject(signal, (_, _) => done.Set(), null, -1, executeOnlyOnce: true);
        done.WaitOne();
    }

    static void LoadAndCompile()
    {
        var method = new DynamicMethod("Answer", typeof(int), []);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, 42);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<int>>()();
        try
        {
            Assembly.Load("No.Such.Assembly");
        }
        catch (FileNotFoundException)
        {
        }
    }
}
