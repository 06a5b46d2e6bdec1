import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Calls an executor through the client that XXL-Job's admin uses, of whichever version is on the class path.
 *
 * <p>Arguments: the executor's URL and the token. Each line of input is a method's name and its parameter as JSON. A
 * method of the executor's is called, and its reply printed. For one of the admin's, the parameter is printed as the
 * admin would have read it.
 */
public final class Relay {
    private Relay() {}

    public static void main(String[] arguments) throws Exception {
        // The classes moved in 3.3, and the client became a proxy.
        boolean isProxy = Relay.class.getResource("/com/xxl/job/core/openapi/ExecutorBiz.class") != null;
        String folder = isProxy ? "com.xxl.job.core.openapi." : "com.xxl.job.core.biz.";
        Class<?> executor = Class.forName(folder + "ExecutorBiz");
        Class<?> admin = Class.forName(folder + "AdminBiz");
        Object client = isProxy
                ? proxy(executor, arguments[0], arguments[1])
                : Class.forName(folder + "client.ExecutorBizClient")
                        .getConstructor(String.class, String.class, int.class)
                        .newInstance(arguments[0], arguments[1], 10);

        Gson gson = new Gson();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] parts = line.split(" ", 2);
            Method call = find(executor, parts[0]);
            Object[] values = Arrays.stream((call != null ? call : find(admin, parts[0])).getGenericParameterTypes())
                    .map(type -> gson.<Object>fromJson(parts[1], type))
                    .toArray();
            output.println(gson.toJson(call != null ? call.invoke(client, values) : values[0]));
        }
    }

    private static Object proxy(Class<?> executor, String url, String token) throws ReflectiveOperationException {
        Object client = Class.forName("com.xxl.tool.http.HttpTool").getMethod("createClient").invoke(null);
        Class<?> type = client.getClass();
        type.getMethod("url", String.class).invoke(client, url);
        type.getMethod("timeout", int.class).invoke(client, 10_000);
        type.getMethod("header", String.class, String.class).invoke(client, "XXL-JOB-ACCESS-TOKEN", token);
        return type.getMethod("proxy", Class.class).invoke(client, executor);
    }

    private static Method find(Class<?> type, String name) {
        return Arrays.stream(type.getMethods()).filter(method -> method.getName().equals(name)).findAny().orElse(null);
    }
}
