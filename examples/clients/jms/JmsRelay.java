import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Moves messages from one queue to another, through any failover. The arguments are FROM, TO and the nodes' URLs. */
class JmsRelay {
    /**
     * The library finds a node, but never restores a lost connection: in a transacted session that it has restored,
     * it can deliver a message twice or hold one for good.
     */
    static final String OPTIONS = "failover.maxReconnectAttempts=0&failover.startupMaxReconnectAttempts=10"
            + "&failover.nested.amqp.idleTimeout=5000&jms.connectTimeout=5000";

    public static void main(String[] args) throws InterruptedException {
        String urls = String.join(",", List.of(args).subList(2, args.length));
        var factory = new JmsConnectionFactory("failover:(" + urls + ")?" + OPTIONS);
        while (true) {
            try (Connection connection = factory.createConnection()) {
                relay(connection, args[0], args[1]);
            } catch (JMSException e) {
                // A commit that threw may have taken effect. Either way, both steps happened or neither did.
                System.err.println(e.getMessage());
                Thread.sleep(100);
            }
        }
    }

    private static void relay(Connection connection, String from, String to) throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(session.createQueue(from));
        MessageProducer producer = session.createProducer(session.createQueue(to));
        connection.start();
        for (Message message; (message = consumer.receive()) != null; ) {
            producer.send(message);
            session.commit();
            System.out.println("moved " + message.getBody(String.class));
        }
    }
}
