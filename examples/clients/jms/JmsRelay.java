import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Moves messages from one queue to another, through any failover. The arguments are FROM, TO and the nodes' URLs. */
class JmsRelay {
    public static void main(String[] args) throws JMSException {
        String urls = String.join(",", List.of(args).subList(2, args.length));
        var factory = new JmsConnectionFactory(
                "failover:(" + urls + ")?failover.nested.amqp.idleTimeout=5000&jms.connectTimeout=5000");
        try (Connection connection = factory.createConnection()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(session.createQueue(args[0]));
            MessageProducer producer = session.createProducer(session.createQueue(args[1]));
            connection.start();
            while (true) {
                Message message = consumer.receive();
                producer.send(message);
                try {
                    session.commit();
                    System.out.println("moved " + message.getBody(String.class));
                } catch (TransactionRolledBackException e) {
                    // JMS also says this of a commit that got no answer. Either way, both steps happened or neither did.
                    System.err.println(e.getMessage());
                }
            }
        }
    }
}
