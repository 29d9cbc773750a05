<!-- These sections go into the <core> of a new instance's broker.xml. -->
<message-expiry-scan-period>200</message-expiry-scan-period>

<address-settings>
  <address-setting match="#">
    <dead-letter-address>DLQ</dead-letter-address>
    <expiry-address>DLQ</expiry-address>
    <max-size-bytes>100M</max-size-bytes>
    <address-full-policy>PAGE</address-full-policy>
  </address-setting>
  <address-setting match="offers">
    <expiry-delay>100</expiry-delay>
  </address-setting>
  <address-setting match="prices.#">
    <default-last-value-key>sku</default-last-value-key>
  </address-setting>
</address-settings>

<addresses>
  <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
  <address name="jobs"><anycast><queue name="jobs" exclusive="true"/></anycast></address>
  <address name="offers"><anycast><queue name="offers"/></anycast></address>
  <address name="prices"><anycast><queue name="prices"/></anycast></address>
  <address name="once"><anycast><queue name="once"/></anycast></address>
  <address name="payments"><anycast><queue name="payments"/></anycast></address>
  <address name="payments.large"><anycast><queue name="payments.large"/></anycast></address>
  <address name="review"><anycast><queue name="review"/></anycast></address>
  <address name="shipping">
    <anycast>
      <queue name="shipping.light"><filter string="weight &lt; 20.5"/></queue>
      <queue name="shipping.heavy"><filter string="weight &gt;= 60"/></queue>
    </anycast>
  </address>
  <address name="orders">
    <multicast>
      <queue name="orders.all"/>
      <queue name="orders.west"><filter string="region IN ('eu', 'l''est')"/></queue>
      <queue name="orders.not-eu"><filter string="NOT (region = 'eu')"/></queue>
      <queue name="orders.middle"><filter string="amount BETWEEN 100 AND 200 or amount * 2 + tier &gt; 1900 or tier / 2 = 0.5"/></queue>
      <queue name="orders.a"><filter string="sku LIKE 'A\_%' ESCAPE '\' AND urgent = TRUE"/></queue>
      <queue name="orders.unknown"><filter string="region IS NULL AND tier &lt;&gt; 0"/></queue>
      <queue name="orders.first"><filter string="AMQPriority &gt; 6"/></queue>
      <queue name="orders.refunds"><filter string="JMSType = 'Refund'"/></queue>
    </multicast>
  </address>
  <address name="audit">
    <multicast>
      <queue name="audit.all"/>
      <queue name="audit.urgent"><filter string="urgent"/></queue>
    </multicast>
  </address>
  <address name="news.eu.sport"><multicast><queue name="eu-sport"/></multicast></address>
  <address name="news.eu.tech"><multicast/></address>
  <address name="news.us.sport"><multicast/></address>
  <address name="news.#"><multicast><queue name="all-news"/></multicast></address>
  <address name="news.*.sport"><multicast><queue name="big-sport"><filter string="amount &gt; 500"/></queue></multicast></address>
</addresses>

<diverts>
  <divert name="large">
    <address>payments</address>
    <forwarding-address>payments.large</forwarding-address>
    <filter string="amount &gt; 800"/>
    <exclusive>true</exclusive>
  </divert>
  <divert name="watch">
    <address>payments</address>
    <forwarding-address>audit</forwarding-address>
    <filter string="region = 'us'"/>
    <exclusive>false</exclusive>
  </divert>
  <divert name="check">
    <address>payments.large</address>
    <forwarding-address>review, jobs</forwarding-address>
    <filter string="tier = 0"/>
    <exclusive>false</exclusive>
    <routing-type>ANYCAST</routing-type>
  </divert>
  <divert name="embargo">
    <address>news.us.sport</address>
    <forwarding-address>review</forwarding-address>
    <filter string="urgent = TRUE"/>
    <exclusive>true</exclusive>
  </divert>
</diverts>
