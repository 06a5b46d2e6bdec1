<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:server SYSTEM "server.dtd">
<mycat:server xmlns:mycat="http://io.mycat/">
  <system>
    <property name="bindIp">127.0.0.1</property>
    <property name="serverPort">8066</property>
    <property name="sequnceHandlerType">1</property>
    <property name="useOffHeapForMerge">1</property>
  </system>
  <user name="app">
    <property name="password">app</property>
    <property name="schemas">shop,blog</property>
  </user>
  <user name="report">
    <property name="password">hunter2</property>
    <property name="schemas">shop</property>
    <property name="readOnly">true</property>
  </user>
</mycat:server>
