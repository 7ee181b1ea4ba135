using System.Data.Common;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Mvc;
using Microsoft.EntityFrameworkCore;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;
using Npgsql;

sealed record Order(int Id, string Customer);

sealed class Store(DbContextOptions<Store> options) : DbContext(options)
{
    public DbSet<Order> Orders => Set<Order>();
}

[ApiController]
public sealed class CustomersController : ControllerBase
{
    [HttpGet("/customers/{name}/orders/{id}")]
    public string Get(string name, int id) => name;
}

/// <summary>Every value that must stay out of recordings has the word "hush" in it.</summary>
static class Shop
{
    static readonly ActivitySource Activities = new("Shop");
    static readonly HttpClient Client = new(new SocketsHttpHandler { UseProxy = false });
    static readonly object Stock = new(), Prices = new();

    /// <summary>
    /// shop DATABASE [MS]: serves on a port of this machine, and prints its URL. DATABASE is Npgsql's
    /// connection string. Before it listens, it sleeps for that many milliseconds.
    /// </summary>
    [Mode("shop")]
    static void Run(string[] args)
    {
        var builder = WebApplication.CreateBuilder(["--urls", "http://127.0.0.1:0"]);
        builder.Logging.ClearProviders().AddEventSourceLogger().AddFilter("Microsoft", LogLevel.Warning);
        builder.Services.AddSingleton(NpgsqlDataSource.Create(args[0]));
        builder.Services.AddDbContextPool<Store>(options => options.UseNpgsql(args[0]));
        builder.Services.AddControllers();
        var app = builder.Build();
        LoadCatalog(args.Length > 1 ? int.Parse(args[1]) : 0);
        app.UseWebSockets();
        MapHealthyRoutes(app);
        MapStreams(app);
        MapIncidents(app);
        app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine(app.Urls.First(url => !url.Contains("unix:"))));
        app.Run();
    }

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static void LoadCatalog(int ms) => Thread.Sleep(ms);

    static void MapHealthyRoutes(WebApplication app)
    {
        app.MapControllers();
        app.MapGet("/empty", () => { });
        app.MapGet("/files/{*rest}", (string rest) => rest);
        app.MapGet("/schema", (Store store) => store.Database.ExecuteSqlRaw("""
            CREATE TABLE IF NOT EXISTS "Orders" AS
            SELECT n AS "Id", 'hush' || n AS "Customer" FROM generate_series(1, 200) n
            """));
        app.MapGet("/orders/{id}", async (int id, Store store) =>
            await FindOrder(store, id) is { } order ? Results.Ok(order) : Results.NotFound());
        app.MapGet("/v1/offers/{page=1}", (int page) => page);
        app.MapGet("/pid", () => Environment.ProcessId);
        app.MapGet("/trace", () => Activity.Current?.Id);
    }

    static void MapStreams(WebApplication app)
    {
        app.MapGet("/socket", async (HttpContext context) =>
        {
            using var socket = await context.WebSockets.AcceptWebSocketAsync();
            await socket.ReceiveAsync(new byte[100], default);
        });
        // One event at once, and the last after that many milliseconds.
        app.MapGet("/events/{ms}", async (int ms, HttpResponse response, CancellationToken left) =>
        {
            response.ContentType = "text/event-stream";
            await response.WriteAsync("data: first\n\n");
            await Task.Delay(ms, left).ContinueWith(_ => { });
        });
    }

    static Task<Order?> FindOrder(Store store, int id) =>
        store.Orders.AsNoTracking().FirstOrDefaultAsync(order => order.Id == id);

    // Each of these that ends answers with how many milliseconds its slow part took.
    static void MapIncidents(WebApplication app)
    {
        app.MapGet("/report", (int ms, Store store) => Time(() =>
        {
            app.Logger.LogWarning("The report will take {Milliseconds} ms", ms);
            return store.Database.ExecuteSqlAsync($"SELECT pg_sleep({ms / 1000.0}), 'hush-literal', {"hush-parameter"}");
        }));
        app.MapGet("/basket", (Store store) => Time(async () =>
        {
            for (int id = 1; id <= 200; id++)
            {
                await FindOrder(store, id);
            }
        }));
        app.MapGet("/checkout", (int ms, HttpRequest request, NpgsqlDataSource database) => Time(async () =>
        {
            using var activity = Activities.StartActivity("Charge");
            activity?.SetTag("card", "hush-tag");
            await Task.WhenAll(Query(database, "SELECT pg_sleep(0.05), 'hush'"), Query(database, "SELECT 42"));
            var call = new HttpRequestMessage(HttpMethod.Post, $"http://{request.Host}/pay/{ms}?key=hush-query");
            call.Headers.Add("Authorization", "hush-header");
            await Client.SendAsync(call);
        }));
        app.MapPost("/pay/{ms}", (int ms) => Task.Delay(ms));
        app.MapGet("/wait", (int ms) => Task.Delay(ms));
        app.MapGet("/download", (int ms, HttpRequest request) =>
            Time(() => Client.GetStringAsync($"http://{request.Host}/events/{ms}?key=hush-query")));
        app.MapGet("/hang/{id}", (int id) => new TaskCompletionSource().Task);
        app.MapGet("/fail", string () => throw new InvalidOperationException("out of stock"));
        app.MapGet("/sleep", (int ms) => HoldWorker(ms));
        app.MapGet("/render", async (int ms, bool sleeps, bool queries, NpgsqlDataSource database) =>
        {
            await Task.Delay(50);
            (sleeps ? (Action<int>)HoldWorker : Render)(ms);
            await (queries ? Query(database, "SELECT 42") : Task.CompletedTask);
        });
        app.MapGet("/deadlock", Deadlock);
        app.MapGet("/sqlclients", UseSqlClients);
        app.MapGet("/sqlserver", (int port) => AskSqlServer(port));
        // From then on it asks all the time, outside any request.
        app.MapGet("/poll", (int port) => new Thread(() => Poll(port)) { IsBackground = true }.UnsafeStart());
    }

    static async Task<double> Time(Func<Task> work)
    {
        long start = Stopwatch.GetTimestamp();
        await work();
        return Stopwatch.GetElapsedTime(start).TotalMilliseconds;
    }

    static async Task Query(NpgsqlDataSource database, string sql)
    {
        await using var command = database.CreateCommand(sql);
        await command.ExecuteScalarAsync();
    }

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static void HoldWorker(int ms) => Thread.Sleep(ms);

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static void Render(int ms)
    {
        for (long end = Environment.TickCount64 + ms; Environment.TickCount64 < end;) { }
    }

    static void Deadlock()
    {
        var both = new Barrier(3);
        new Thread(() => TakeBoth(Stock, Prices, both)) { IsBackground = true }.Start();
        new Thread(() => TakeBoth(Prices, Stock, both)) { IsBackground = true }.Start();
        both.SignalAndWait();
    }

    static void TakeBoth(object first, object second, Barrier both)
    {
        lock (first)
        {
            both.SignalAndWait();
            lock (second) { }
        }
    }

    static void Poll(int port)
    {
        for (; ; Thread.Sleep(50))
        {
            AskSqlServer(port).Wait();
        }
    }

    /// <summary>Asks through each client, with and without awaiting, and returns the answers' sum.</summary>
    static async Task<int> AskSqlServer(int port)
    {
        string server = $"Server=tcp:127.0.0.1,{port};User ID=shop;Password=hush;Encrypt=false";
#pragma warning disable CS0618
        (string, DbConnection)[] clients = [
            ("New", new Microsoft.Data.SqlClient.SqlConnection(server)),
            ("Old", new System.Data.SqlClient.SqlConnection(server))];
#pragma warning restore CS0618
        int sum = 0;
        foreach (var (name, connection) in clients)
        {
            using var owned = connection;
            await connection.OpenAsync();
            using var command = connection.CreateCommand();
            command.CommandText = $"SELECT [{name}] FROM T WHERE A = N'hush' AND B = @b";
            var parameter = command.CreateParameter();
            (parameter.ParameterName, parameter.Value) = ("@b", "hush-parameter");
            command.Parameters.Add(parameter);
            sum += (int)command.ExecuteScalar()! + (int)(await command.ExecuteScalarAsync())!;
            using var reader = await command.ExecuteReaderAsync();
            sum += await reader.ReadAsync() ? reader.GetInt32(0) : 0;
        }
        return sum;
    }

    // There is no SQL Server to ask, but both clients announce a command before they find that out.
    static async Task UseSqlClients()
    {
#pragma warning disable CS0618 // the older client is obsolete, and still in wide use
        DbCommand[] commands = [
            new Microsoft.Data.SqlClient.SqlCommand("SELECT [New] FROM T WHERE A = N'hush'", new()),
            new System.Data.SqlClient.SqlCommand("SELECT [Old] FROM T WHERE A = N'hush'", new())];
#pragma warning restore CS0618
        foreach (var command in commands)
        {
            try { await command.ExecuteScalarAsync(); } catch (InvalidOperationException) { }
        }
    }
}
