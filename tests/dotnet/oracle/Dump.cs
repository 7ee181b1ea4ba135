using System.Collections;
using System.Globalization;
using System.Reflection;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

static class Dump
{
    const BindingFlags Internal = BindingFlags.Instance | BindingFlags.NonPublic;

    /// <summary>
    /// dump FILE: one JSON object a line for each event, in the form of `tapline dump`, and a last
    /// one with the lost count.
    /// </summary>
    [Mode("dump")]
    static void Run(string[] args)
    {
        using var output = new BufferedStream(Console.OpenStandardOutput(), 1 << 16);
        using var json = new Utf8JsonWriter(output);
        void WriteLine(object value)
        {
            WriteValue(json, value);
            json.Flush();
            json.Reset();
            output.WriteByte((byte)'\n');
        }

        using var source = new EventPipeEventSource(args[0]);
        var frequency = (long)typeof(TraceEventSource).GetField("_QPCFreq", Internal)!.GetValue(source)!;
        // A parser decodes events only once something has subscribed to it.
        source.Clr.All += _ => { };
        new ClrRundownTraceEventParser(source).All += _ => { };
        new ClrPrivateTraceEventParser(source).All += _ => { };
        source.Dynamic.All += _ => { };
        source.AllEvents += data => WriteLine(Describe(data, frequency));
        source.Process();
        WriteLine(new Dictionary<string, object?> { ["lost"] = source.EventsLost });
    }

    static Dictionary<string, object?> Describe(TraceEvent data, long frequency)
    {
        var fields = new Dictionary<string, object?>();
        for (int i = 0; i < data.PayloadNames.Length; i++)
        {
            fields[data.PayloadNames[i]] = data.PayloadValue(i);
        }
#pragma warning disable CS0618 // Only the discouraged property has the exact time.
        var time = (ulong)((UInt128)data.TimeStampQPC * 1_000_000_000 / (UInt128)frequency);
#pragma warning restore CS0618
        var line = new Dictionary<string, object?>
        {
            ["time_ns"] = time,
            ["pid"] = data.ProcessID,
            ["tid"] = data.ThreadID,
            ["provider"] = data.ProviderName,
            ["event"] = data.EventName,
            ["id"] = (int)data.ID,
            ["version"] = data.Version,
            ["level"] = (int)data.Level,
            ["opcode"] = (int)data.Opcode,
            ["keywords"] = (ulong)data.Keywords,
            ["fields"] = fields,
            ["payload"] = Convert.ToHexStringLower(data.EventData()),
        };
        if (data.ActivityID != Guid.Empty)
        {
            line["activity"] = data.ActivityID;
        }
        if (data.RelatedActivityID != Guid.Empty)
        {
            line["related_activity"] = data.RelatedActivityID;
        }
        if (StackOf(data) is { } stack)
        {
            line["stack"] = stack;
        }
        return line;
    }

    /// <summary>
    /// Without converting the whole trace to ETLX, a stack is found only in the event's native
    /// record, which is ETW's EVENT_RECORD with its EVENT_HEADER_EXTENDED_DATA_ITEMs.
    /// </summary>
    static unsafe List<string>? StackOf(TraceEvent data)
    {
        const int CountOffset = 84, ItemsOffset = 88, ItemSize = 16, Stack32 = 5, Stack64 = 6, MatchIdSize = 8;
        var record = (byte*)Pointer.Unbox(typeof(TraceEvent).GetField("eventRecord", Internal)!.GetValue(data)!);
        for (int i = 0; i < *(ushort*)(record + CountOffset); i++)
        {
            byte* item = *(byte**)(record + ItemsOffset) + i * ItemSize;
            int type = *(ushort*)(item + 2), size = *(ushort*)(item + 6);
            byte* bytes = *(byte**)(item + 8);
            if (type is Stack32 or Stack64)
            {
                var frames = new List<string>();
                for (int at = MatchIdSize; at < size; at += type == Stack32 ? 4 : 8)
                {
                    frames.Add($"0x{(type == Stack32 ? *(uint*)(bytes + at) : *(ulong*)(bytes + at)):x}");
                }
                return frames;
            }
        }
        return null;
    }

    static void WriteValue(Utf8JsonWriter json, object? value)
    {
        switch (value)
        {
            case null:
                json.WriteNullValue();
                break;
            case string or char or Guid:
                json.WriteStringValue(value.ToString());
                break;
            case bool truth:
                json.WriteBooleanValue(truth);
                break;
            case float or double when !double.IsFinite(Convert.ToDouble(value)):
                json.WriteStringValue(Convert.ToString(value, CultureInfo.InvariantCulture));
                break;
            case DateTime time:
                json.WriteNumberValue(time.ToFileTimeUtc());
                break;
            case Enum named:
                json.WriteRawValue(named.ToString("D"));
                break;
            case IDictionary<string, object?> members:
                json.WriteStartObject();
                foreach (var (name, member) in members)
                {
                    json.WritePropertyName(name);
                    WriteValue(json, member);
                }
                json.WriteEndObject();
                break;
            case IEnumerable elements:
                json.WriteStartArray();
                foreach (var element in elements)
                {
                    WriteValue(json, element);
                }
                json.WriteEndArray();
                break;
            case IConvertible number:
                json.WriteRawValue(number.ToString(CultureInfo.InvariantCulture));
                break;
            default:
                json.WriteStringValue(value.ToString());
                break;
        }
    }
}
