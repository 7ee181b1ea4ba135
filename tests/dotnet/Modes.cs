using System.Reflection;

/// <summary>
/// Marks a static method that takes string[] as what the program does when its first argument is
/// this name. A new mode is therefore a new file, and nothing else.
/// </summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class ModeAttribute(string name) : Attribute
{
    public string Name => name;
}

static class Modes
{
    static int Main(string[] args)
    {
        var modes = typeof(Modes).Assembly.GetTypes()
            .SelectMany(type => type.GetMethods(BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic))
            .Where(method => method.IsDefined(typeof(ModeAttribute)))
            .ToDictionary(method => method.GetCustomAttribute<ModeAttribute>()!.Name);
        if (args.Length == 0 || !modes.TryGetValue(args[0], out var mode))
        {
            Console.Error.WriteLine($"The first argument is one of: {string.Join(", ", modes.Keys)}");
            return 2;
        }
        mode.CreateDelegate<Action<string[]>>()(args[1..]);
        return 0;
    }
}
