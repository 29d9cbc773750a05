import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.io.IOException;
import java.util.Map;
import java.util.Objects;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.jms.JmsAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;

/**
 * Drives Spring Boot for the interop suite. An instance is an application, with Qpid JMS at its defaults.
 * Senders and receivers use its JmsTemplate. Given an address to connect with, it also runs a Listener on that.
 */
final class SpringDriver implements Protocol.Handle {
    private final ConfigurableApplicationContext application;
    private final JmsTemplate template;

    public static void main(String[] args) throws IOException {
        Protocol.run(request -> Protocol.keep(new SpringDriver(request)));
    }

    private SpringDriver(Protocol.Request request) {
        application = new SpringApplicationBuilder(Application.class)
                .bannerMode(Banner.Mode.OFF) // standard output carries the replies
                .logStartupInfo(false)
                .properties(Map.of(
                        "spring.jms.listener.session.transacted", true,
                        "test.url", "amqp://%s:%d".formatted(request.host, request.port),
                        "test.factory", request.mode,
                        "test.listen", Objects.requireNonNullElse(request.address, "false")))
                .run();
        template = application.getBean(JmsTemplate.class);
    }

    @Override
    public Protocol.Reply serve(Protocol.Request request) {
        switch (request.op) {
            case "sender" -> {
                return Protocol.keep(next -> {
                    template.send(request.address, session -> JmsMessages.compose(session, next.message));
                    return new Protocol.Reply();
                });
            }
            case "receiver" -> {
                return Protocol.keep(next -> {
                    var reply = new Protocol.Reply();
                    reply.message = JmsMessages.describe(template.receive(request.address));
                    return reply;
                });
            }
            case "close" -> application.close();
            default -> throw Protocol.unknown(request);
        }
        return new Protocol.Reply();
    }

    @ImportAutoConfiguration(JmsAutoConfiguration.class)
    static final class Application {
        @Bean
        @ConditionalOnProperty(name = "test.factory", havingValue = "plain")
        ConnectionFactory plain(@Value("${test.url}") String url) {
            return new JmsConnectionFactory(url);
        }

        @Bean
        @ConditionalOnProperty(name = "test.factory", havingValue = "caching")
        ConnectionFactory caching(@Value("${test.url}") String url) {
            return new CachingConnectionFactory(new JmsConnectionFactory(url));
        }

        @Bean(destroyMethod = "stop")
        @ConditionalOnProperty(name = "test.factory", havingValue = "pooled")
        ConnectionFactory pooled(@Value("${test.url}") String url) {
            var pool = new JmsPoolConnectionFactory();
            pool.setConnectionFactory(new JmsConnectionFactory(url));
            return pool;
        }

        @Bean
        @ConditionalOnProperty("test.listen")
        Listener listener() {
            return new Listener();
        }
    }

    /** Answers each message in its transaction, and then fails on some. */
    static final class Listener {
        @JmsListener(destination = "${test.listen}")
        void handle(Message message, jakarta.jms.Session session) throws JMSException {
            String label = message.getBody(String.class);
            try (var producer = session.createProducer(session.createQueue(message.getStringProperty("answerTo")))) {
                producer.send(session.createTextMessage(label));
            }
            if (label.equals("poison") || label.equals("flaky") && !message.getJMSRedelivered()) {
                throw new IllegalStateException("the listener fails on " + label);
            }
        }
    }
}
