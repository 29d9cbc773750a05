<?xml version="1.0"?>
<!-- Artemis on loopback, set up as near to JPMQ's defaults as it goes. The test fills in the variables. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>interop</name>
    <journal-type>NIO</journal-type>
    <max-disk-usage>100</max-disk-usage>
    <jmx-management-enabled>false</jmx-management-enabled>
    <message-expiry-scan-period>100</message-expiry-scan-period>
    <security-enabled>$users</security-enabled>
    <acceptors>
      <acceptor name="plain">tcp://127.0.0.1:$port?protocols=AMQP</acceptor>
      <acceptor name="tls">tcp://127.0.0.1:$tlsPort?protocols=AMQP;sslEnabled=true;keyStoreType=PEMCFG;keyStorePath=$etc/server.pemcfg;trustStoreType=PEM;trustStorePath=$ca;wantClientAuth=true;saslMechanisms=$mechanisms;saslLoginConfigScope=scram</acceptor>
    </acceptors>
    <security-settings>
      <security-setting match="interop.#">
        <permission type="createAddress" roles="users"/>
        <permission type="createDurableQueue" roles="users"/>
        <permission type="send" roles="users"/>
        <permission type="consume" roles="users"/>
      </security-setting>
    </security-settings>
    <address-settings>
      <address-setting match="#">
        <default-address-routing-type>ANYCAST</default-address-routing-type>
        <default-queue-routing-type>ANYCAST</default-queue-routing-type>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
        <dead-letter-address>dead</dead-letter-address>
        <auto-create-dead-letter-resources>true</auto-create-dead-letter-resources>
        <expiry-address>expired</expiry-address>
      </address-setting>
      $setups
    </address-settings>
    <addresses>
      <address name="expired">
        <anycast><queue name="expired"/></anycast>
      </address>
    </addresses>
  </core>
</configuration>
