import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Moves 1, 2 and 3 from NAME.in to NAME.out, through a proxy that cuts the connection once, in the first transaction.
 * The arguments are the proxy's URL, NAME, who reconnects (library or program), the prefetch, and what the
 * transacted session does during the cut (idle or sending).
 */
final class JmsInterrupted {
    private final Connection connection;
    private final String name;
    private final Session session;
    private final MessageConsumer consumer;

    public static void main(String[] args) throws JMSException {
        String url = "failover:(" + args[0] + ")?jms.forceSyncSend=true&jms.prefetchPolicy.all=" + args[3];
        var factory = new JmsConnectionFactory(args[2].equals("program") ? url + "&" + JmsRelay.OPTIONS : url);
        try (Connection connection = factory.createConnection()) {
            var mover = new JmsInterrupted(connection, args[1]);
            mover.fill();
            mover.interrupt(args[4].equals("sending"));
            mover.moveAll();
        } catch (JMSException lost) {
            if (args[2].equals("library")) throw lost;
            try (Connection connection = factory.createConnection()) {
                new JmsInterrupted(connection, args[1]).moveAll();
            }
        }
    }

    private JmsInterrupted(Connection connection, String name) throws JMSException {
        this.connection = connection;
        this.name = name;
        session = connection.createSession(Session.SESSION_TRANSACTED);
        consumer = session.createConsumer(session.createQueue(name + ".in"));
        connection.start();
    }

    private void send(Session on, String suffix, String text) throws JMSException {
        MessageProducer producer = on.createProducer(on.createQueue(name + suffix));
        producer.send(on.createTextMessage(text));
    }

    private void fill() throws JMSException {
        for (int i = 1; i <= 3; i++) send(session, ".in", String.valueOf(i));
        session.commit();
    }

    /** Receives once before the cut and once after it. The send returns when the library has reconnected. */
    private void interrupt(boolean sending) throws JMSException {
        consumer.receive();
        send(sending ? session : connection.createSession(), ".cut", "cut here");
        consumer.receive();
        try {
            session.commit();
        } catch (TransactionRolledBackException expected) {
            session.rollback();
            return;
        }
        throw new AssertionError("the interrupted transaction was committed");
    }

    private void moveAll() throws JMSException {
        for (Message message = consumer.receive(); message != null; message = consumer.receiveNoWait()) {
            send(session, ".out", message.getBody(String.class));
            session.commit();
        }
    }
}
