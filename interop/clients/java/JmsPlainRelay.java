import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import org.apache.qpid.jms.JmsConnectionFactory;

/** A relay with no transactions, which leaves reconnecting to the library. The arguments are FROM, TO and one URL. */
final class JmsPlainRelay {
    private JmsPlainRelay() {}

    public static void main(String[] args) throws JMSException {
        var factory = new JmsConnectionFactory(
                "failover:(" + args[2] + ")?failover.nested.amqp.idleTimeout=5000&jms.connectTimeout=5000");
        try (JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
            JMSConsumer consumer = context.createConsumer(context.createQueue(args[0]));
            while (true) {
                Message message = consumer.receive();
                context.createProducer().send(context.createQueue(args[1]), message);
                message.acknowledge();
                System.out.println("moved " + message.getBody(String.class));
            }
        }
    }
}
