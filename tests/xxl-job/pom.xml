<?xml version="1.0" encoding="UTF-8"?>
<!-- Relay runs with several versions of the client, whose class paths scripts/setup.sh lists in target/clients. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>rhumb</groupId>
    <artifactId>tests</artifactId>
    <version>0</version>
    <relativePath>..</relativePath>
  </parent>
  <artifactId>xxl-job-test</artifactId>
  <properties>
    <xxl.version>2.5.0</xxl.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>com.xuxueli</groupId>
      <artifactId>xxl-job-core</artifactId>
      <version>${xxl.version}</version>
      <exclusions>
        <exclusion><groupId>io.netty</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.groovy</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
  <build>
    <sourceDirectory>src</sourceDirectory>
  </build>
</project>
