<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:rule SYSTEM "rule.dtd">
<mycat:rule xmlns:mycat="http://io.mycat/">
  <tableRule name="mod-long"><rule><columns>user_id</columns><algorithm>mod</algorithm></rule></tableRule>
  <tableRule name="long"><rule><columns>id</columns><algorithm>long</algorithm></rule></tableRule>
  <tableRule name="murmur"><rule><columns>name</columns><algorithm>murmur</algorithm></rule></tableRule>
  <tableRule name="auto-sharding-long"><rule><columns>id</columns><algorithm>range</algorithm></rule></tableRule>
  <tableRule name="sharding-by-intfile"><rule><columns>area</columns><algorithm>map</algorithm></rule></tableRule>
  <tableRule name="sharding-by-month"><rule><columns>day</columns><algorithm>month</algorithm></rule></tableRule>

  <function name="mod" class="io.mycat.route.function.PartitionByMod">
    <property name="count">128</property>
  </function>
  <function name="long" class="io.mycat.route.function.PartitionByLong">
    <property name="partitionCount">128</property>
    <property name="partitionLength">8</property>
  </function>
  <function name="murmur" class="io.mycat.route.function.PartitionByMurmurHash">
    <property name="seed">0</property><!-- 默认是0 -->
    <property name="count">128</property>
    <property name="virtualBucketTimes">160</property>
  </function>
  <function name="range" class="io.mycat.route.function.AutoPartitionByLong">
    <property name="mapFile">ranges.txt</property>
  </function>
  <function name="map" class="io.mycat.route.function.PartitionByFileMap">
    <property name="mapFile">areas.txt</property>
  </function>
  <function name="month" class="io.mycat.route.function.PartitionByMonth">
    <property name="dateFormat">yyyy-MM-dd</property>
    <property name="sBeginDate">2015-01-01</property>
    <property name="sEndDate">2015-12-01</property>
  </function>
  <function name="unused" class="io.mycat.route.function.LatestMonthPartion"/>
</mycat:rule>
