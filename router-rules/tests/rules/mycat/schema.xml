<?xml version="1.0"?>
<!DOCTYPE mycat:schema SYSTEM "schema.dtd">
<mycat:schema xmlns:mycat="http://io.mycat/">
  <schema name="shop" checkSQLschema="false" sqlMaxLimit="100" dataNode="dn1">
    <table name="users" primaryKey="user_id" dataNode="dn$1-128" rule="mod-long">
      <childTable name="orders" primaryKey="id" autoIncrement="true" joinKey="buyer_id" parentKey="USER_ID">
        <childTable name="order_lines" joinKey="order_id" parentKey="id"/>
      </childTable>
    </table>
    <table name="events" dataNode="dn$1-128" rule="long"/>
    <table name="logins" dataNode="dn$65-128, dn$1-64" rule="murmur"/>
    <table name="tickets" dataNode="dn70, dn3, dn128" rule="auto-sharding-long"/>
    <table name="offices" dataNode="dn2,dn100" rule="sharding-by-intfile"/>
    <table name="visits" dataNode="dn$60-71" rule="sharding-by-month"/>
    <table name="city, country" type="global" dataNode="dn$1-128"/>
    <table name="coupons" dataNode="dn99"/>
    <table name="settings" dataNode="dn1"/>
  </schema>
  <schema name="blog" dataNode="blog"/>

  <dataNode name="dn$1-128" dataHost="host$1-2" database="db$0-63"/>
  <dataNode name="blog" dataHost="host2" database="blog"/>

  <dataHost name="host1" maxCon="1000" minCon="10" balance="1" writeType="0" dbType="mysql" dbDriver="native"
            switchType="2" slaveThreshold="5">
    <heartbeat>show slave status</heartbeat>
    <writeHost host="old1" url="10.0.1.1:3306" user="rhumb" password="hunter2"/>
    <writeHost host="new1" url="10.0.1.2:3306" user="rhumb" password="hunter2">
      <readHost host="read1" url="10.0.1.3:3306" user="rhumb" password="hunter2"/>
    </writeHost>
  </dataHost>
  <dataHost name="host2" maxCon="1000" minCon="10" balance="0" dbType="mysql" dbDriver="jdbc">
    <heartbeat>select user()</heartbeat>
    <writeHost host="only2" url="jdbc:mysql://10.0.2.1:3306" user="rhumb" password="hunter2"/>
  </dataHost>
</mycat:schema>
