package billing;

import java.util.Map;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.amqp.AMQPComponent;
import org.apache.camel.main.Main;
import org.apache.camel.util.json.JsonObject;
import org.apache.camel.util.json.Jsoner;

/** The argument is the broker's URL. */
public class Billing extends RouteBuilder {
    public static void main(String[] args) throws Exception {
        Main camel = new Main();
        camel.bind("amqp", AMQPComponent.amqpComponent(args[0] + "?jms.prefetchPolicy.all=0"));
        camel.configure().addRoutesBuilder(new Billing());
        camel.run();
    }

    @Override
    public void configure() {
        from("amqp:queue:orders.large?transacted=true")
                .transform().body(String.class, Billing::invoice)
                .to("amqp:queue:invoices?transacted=true");
    }

    static Map<String, Object> invoice(String json) {
        JsonObject order = Jsoner.deserialize(json, new JsonObject());
        double total = 0;
        for (Object item : order.getCollection("lines")) {
            JsonObject line = (JsonObject) item;
            total += line.getInteger("amout") * line.getDouble("price");
        }
        return Map.of("order_id", order.getLong("id"), "total", total);
    }
}
