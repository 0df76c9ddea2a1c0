import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import okhttp3.*;

/**
 * Makes calls with OkHttp as src/clients/okhttp.rs asks. Each command and each answer is one line of fields
 * with tabs between them. The only argument is the file of the root certificate.
 */
public class Driver {
  static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
  static final List<String> events = new ArrayList<>();

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    OkHttpClient base = trusting(arguments[0]), client = base;
    for (String line; (line = input.readLine()) != null; ) {
      List<String> fields = List.of(line.split("\t", -1));
      if (fields.get(0).equals("client")) {
        client = client(base, fields.get(1), fields.get(2), fields.subList(3, fields.size()));
      } else {
        events.clear();
        String outcome = call(client, fields);
        output.println(String.join(" ", events) + "\t" + outcome);
      }
    }
    System.exit(0);
  }

  static OkHttpClient trusting(String rootFile) throws Exception {
    var roots = KeyStore.getInstance(KeyStore.getDefaultType());
    roots.load(null);
    try (var pem = new FileInputStream(rootFile)) {
      roots.setCertificateEntry("root", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(roots);
    var tls = SSLContext.getInstance("TLS");
    tls.init(null, trust.getTrustManagers(), null);
    return new OkHttpClient.Builder()
        .sslSocketFactory(tls.getSocketFactory(), (X509TrustManager) trust.getTrustManagers()[0])
        .proxy(Proxy.NO_PROXY)
        .dns(host -> List.of(LOOPBACK))
        .eventListener(new Events())
        .build();
  }

  static OkHttpClient client(OkHttpClient base, String folder, String proxyPort, List<String> options) {
    var builder = base.newBuilder().connectionPool(new ConnectionPool());
    for (String option : options) {
      switch (option) {
        case "cache" -> builder.cache(new Cache(new File(folder), 1 << 20));
        case "cookies" -> builder.cookieJar(new Jar());
        case "login" -> builder.authenticator(login("Authorization", false));
        case "stubborn-login" -> builder.authenticator(login("Authorization", true));
        case "proxy" -> builder
            .proxy(new Proxy(Proxy.Type.HTTP, new InetSocketAddress(LOOPBACK, Integer.parseInt(proxyPort))))
            .proxyAuthenticator(login("Proxy-Authorization", false));
        case "no-redirects" -> builder.followRedirects(false);
        case "impatience" -> builder.readTimeout(1, TimeUnit.SECONDS);
        default -> {}
      }
    }
    return builder.build();
  }

  static Authenticator login(String header, boolean isStubborn) {
    String credentials = Credentials.basic("user", "pass");
    return (route, response) -> !isStubborn && credentials.equals(response.request().header(header))
        ? null
        : response.request().newBuilder().header(header, credentials).build();
  }

  /** The fields are "call", the method, the URL, the body, a header to show, and the headers to send. */
  static String call(OkHttpClient client, List<String> fields) {
    try {
      byte[] bytes = fields.get(3).getBytes(StandardCharsets.UTF_8);
      RequestBody body = bytes.length == 0 ? null : RequestBody.create(null, bytes);
      var request = new Request.Builder().method(fields.get(1), body).url(fields.get(2));
      for (String header : fields.subList(5, fields.size())) {
        String[] parts = header.split(": ", 2);
        request.addHeader(parts[0], parts[1]);
      }
      try (Response response = client.newCall(request.build()).execute()) {
        String shown = String.join(", ", response.headers(fields.get(4)));
        return response.code() + "\t" + shown + "\t" + okio.ByteString.of(response.body().bytes()).hex();
      }
    } catch (IOException | IllegalArgumentException failure) {
      return "error";
    }
  }

  /** OkHttp parses and matches cookies, and leaves keeping them to its user. */
  static class Jar implements CookieJar {
    final Map<List<String>, Cookie> cookies = new LinkedHashMap<>();

    public void saveFromResponse(HttpUrl url, List<Cookie> received) {
      received.forEach(it -> cookies.put(List.of(it.name(), it.domain(), it.path()), it));
    }

    public List<Cookie> loadForRequest(HttpUrl url) {
      long now = System.currentTimeMillis();
      return cookies.values().stream().filter(it -> it.matches(url) && it.expiresAt() > now).toList();
    }
  }

  static class Events extends EventListener {
    public void callStart(Call call) { events.add("callStart"); }
    public void dnsStart(Call call, String name) { events.add("dnsStart"); }
    public void dnsEnd(Call call, String name, List<InetAddress> found) { events.add("dnsEnd"); }
    public void connectStart(Call call, InetSocketAddress to, Proxy proxy) { events.add("connectStart"); }
    public void secureConnectStart(Call call) { events.add("secureConnectStart"); }
    public void secureConnectEnd(Call call, Handshake handshake) { events.add("secureConnectEnd"); }
    public void connectEnd(Call call, InetSocketAddress to, Proxy proxy, Protocol protocol) { events.add("connectEnd"); }
    public void connectFailed(Call call, InetSocketAddress to, Proxy proxy, Protocol protocol, IOException error) { events.add("connectFailed"); }
    public void connectionAcquired(Call call, Connection connection) { events.add("connectionAcquired"); }
    public void connectionReleased(Call call, Connection connection) { events.add("connectionReleased"); }
    public void requestHeadersStart(Call call) { events.add("requestHeadersStart"); }
    public void requestHeadersEnd(Call call, Request request) { events.add("requestHeadersEnd"); }
    public void requestBodyStart(Call call) { events.add("requestBodyStart"); }
    public void requestBodyEnd(Call call, long bytes) { events.add("requestBodyEnd"); }
    public void responseHeadersStart(Call call) { events.add("responseHeadersStart"); }
    public void responseHeadersEnd(Call call, Response response) { events.add("responseHeadersEnd"); }
    public void responseBodyStart(Call call) { events.add("responseBodyStart"); }
    public void responseBodyEnd(Call call, long bytes) { events.add("responseBodyEnd"); }
    public void callEnd(Call call) { events.add("callEnd"); }
    public void callFailed(Call call, IOException error) { events.add("callFailed"); }
  }
}
