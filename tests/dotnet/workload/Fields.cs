using System.Diagnostics.Tracing;

static class Fields
{
    [EventSource(Name = "Workload-Fields")]
    sealed class Source : EventSource
    {
        [Event(1)]
        public void Numbers(sbyte i8, byte u8, short i16, ushort u16, int i32, uint u32, long i64, ulong u64, float f32, double f64) =>
            WriteEvent(1, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);

        [Event(2)]
        public void Others(bool truth, char letter, string text, Guid guid, DateTime time) =>
            WriteEvent(2, truth, letter, text, guid, time);

        [Event(3)]
        public void Blob(byte[] bytes) => WriteEvent(3, bytes);

        [Event(4)]
        public void Nothing() => WriteEvent(4);

        [Event(5)]
        public void Tick(int thread, int number) => WriteEvent(5, thread, number);
    }

    /// <summary>fields: fires events with every kind of field that EventSource has.</summary>
    [Mode("fields")]
    static void Run(string[] args)
    {
        using var source = new Source();
        source.Numbers(sbyte.MinValue, byte.MaxValue, short.MinValue, ushort.MaxValue, int.MinValue, uint.MaxValue, long.MinValue, ulong.MaxValue, 0.1f, Math.PI);
        source.Numbers(0, 0, 0, 0, 0, 0, 0, 0, float.NaN, double.NegativeInfinity);
        EventSource.SetCurrentThreadActivityId(new Guid("00112233-4455-6677-8899-aabbccddeeff"));
        source.Others(true, 'é', "naïve 日本語 😀 \"quoted\"\n", new Guid("01020304-0506-0708-090a-0b0c0d0e0f10"), new DateTime(2020, 2, 29, 12, 0, 0, DateTimeKind.Utc));
        source.Blob([1, 2, 3]);
        source.Nothing();

        using var described = new EventSource("Workload-Described", EventSourceSettings.EtwSelfDescribingEventFormat);
        described.Write("Nested", new { name = "outer", inner = new { x = 1, y = 2.5 } });
    }

    /// <summary>ticks THREADS COUNT: each thread fires that many events as fast as it can.</summary>
    [Mode("ticks")]
    static void RunTicks(string[] args)
    {
        using var source = new Source();
        int count = int.Parse(args[1]);
        var threads = Enumerable.Range(0, int.Parse(args[0])).Select(thread => new Thread(() =>
        {
            for (int number = 0; number < count; number++)
            {
                source.Tick(thread, number);
            }
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }
}
