using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

static class Service
{
    /// <summary>
    /// service: an async web service on a port of this machine, which it prints. An order takes a
    /// few milliseconds, except number 13, which meets a held lock and answers how long that took.
    /// The legacy route blocks its worker on a task.
    /// </summary>
    [Mode("service")]
    static void Run(string[] args)
    {
        var builder = WebApplication.CreateSlimBuilder(["--urls", "http://127.0.0.1:0"]);
        builder.Logging.ClearProviders();
        var app = builder.Build();
        app.MapGet("/orders/{number}", async (int number) =>
        {
            await Task.Delay(2);
            double waited = number == 13 ? Planted.Contend() : 0;
            await Task.Delay(2);
            return waited;
        });
        app.MapGet("/legacy", BlockOnTask);
        app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine(app.Urls.Single()));
        app.Run();
    }

    // Task.Wait yields before it blocks, for long on a busy machine. So only time asleep counts.
    static void BlockOnTask()
    {
        string status = $"/proc/{new FileInfo("/proc/thread-self").LinkTarget}/stat";
        var rested = new TaskCompletionSource();
        new Thread(() =>
        {
            for (int asleepMs = 0; asleepMs < 300; Thread.Sleep(10))
            {
                asleepMs += File.ReadAllText(status).Contains(") S ") ? 10 : 0;
            }
            rested.SetResult();
        }).Start();
        rested.Task.Wait();
    }
}
